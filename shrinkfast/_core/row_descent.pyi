from typing import final

@final
class RowDescent: ...
