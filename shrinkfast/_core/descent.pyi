from typing import final

@final
class GramDescent: ...
