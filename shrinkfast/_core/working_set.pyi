from typing import final

@final
class WorkingSet: ...
