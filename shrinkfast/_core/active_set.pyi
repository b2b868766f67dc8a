from typing import final

@final
class ActiveSet: ...
