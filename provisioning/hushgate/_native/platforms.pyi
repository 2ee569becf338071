PLATFORM_STATUSES: list[str]
PLATFORM_FLAGS: list[str]
MITIGATED_ADVISORIES: list[str]

def least_evaluation(unix_time: int) -> int: ...
