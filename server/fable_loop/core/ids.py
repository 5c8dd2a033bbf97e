"""The ids of loops, monitors and jobs: the kind, then twelve hexadecimal digits."""

import re


def id_pattern(*kinds: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{'|'.join(kinds)})_[0-9a-f]{{12}}")
