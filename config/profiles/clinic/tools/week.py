"""The clinic's week, which two tools share."""

from typing import Literal, get_args

Day = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
DAYS: tuple[Day, ...] = get_args(Day)
HOURS = dict.fromkeys(DAYS[:5], "eight to six") | {"saturday": "nine to noon"}
