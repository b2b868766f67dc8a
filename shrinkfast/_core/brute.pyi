from typing import final

@final
class Screen: ...
