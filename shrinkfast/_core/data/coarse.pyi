from typing import final

@final
class CoarseMatrix: ...
