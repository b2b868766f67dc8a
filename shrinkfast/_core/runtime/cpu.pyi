supported_levels: tuple[str, ...]
level_name: str
level: int
