"""Prints seeded OnCalendar schedules, each with its next times as systemd-analyze gives them.

The columns are the schedule, its normal form, the time to count from, and up to four times.
"""

import os
import random
import re
import subprocess
from datetime import UTC, datetime, timedelta

COUNT = 1500
DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
WORDS = "minutely hourly daily weekly monthly quarterly semiannually yearly".split()
# Each zone, and in UTC its clock changes of 2026, if it has any.
ZONES = {
    "": [],
    "UTC": [],
    "Asia/Kolkata": [],
    "Europe/Berlin": ["03-29 01:00", "10-25 01:00"],
    "Europe/London": ["03-29 01:00", "10-25 01:00"],
    "America/New_York": ["03-08 07:00", "11-01 06:00"],
    "Australia/Sydney": ["04-04 16:00", "10-03 16:00"],
    "Australia/Lord_Howe": ["04-04 15:00", "10-03 15:30"],
}

rng = random.Random(20260101)


def term(least: int, most: int) -> str:
    first = rng.randint(least, most - 1)
    last = rng.randint(first + 1, most)
    step = rng.randint(1, last - first)
    forms = [first, last, f"{first}..{last}", f"{first}/{step}"]
    return str(rng.choice([*forms, f"{first}..{last}/{step}"]))


def field(least: int, most: int, star: float) -> str:
    if rng.random() < star:
        return "*"
    return ",".join(term(least, most) for _ in range(rng.choice([1, 1, 1, 2, 3])))


def weekdays() -> str:
    first, last = sorted(rng.sample(range(7), 2))
    return rng.choice(["{0}", "{1}", "{0},{1}", "{0}..{1}"]).format(DAYS[first], DAYS[last])


def date() -> str:
    year = rng.choice(["", "*-", "*-", field(2026, 2032, 0) + "-"])
    from_the_end = rng.choice([str(rng.randint(1, 28)), "07/1", "9/3", "1..6/2", "2,5"])
    day = "~" + from_the_end if rng.random() < 0.25 else "-" + field(1, 31, 0.3)
    return year + field(1, 12, 0.5) + day


def schedule(is_nightly: bool) -> str:
    if rng.random() < 0.03:
        return rng.choice(WORDS)
    seconds = ":" + field(0, 59, 0.1) if rng.random() < 0.15 else ""
    time = f"{field(0, 3 if is_nightly else 23, 0.3)}:{field(0, 59, 0.05)}{seconds}"
    if is_nightly:
        return time
    parts = [weekdays() * (rng.random() < 0.4), date(), time * (rng.random() < 0.9)]
    return " ".join(filter(None, parts))


def case() -> list[str]:
    zone = rng.choice(list(ZONES))
    after = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.randrange(365 * 86400))
    is_near_change = bool(ZONES[zone]) and rng.random() < 0.6
    if is_near_change:
        change = datetime.fromisoformat(f"2026-{rng.choice(ZONES[zone])}Z")
        after = change + timedelta(minutes=rng.randint(-150, 70))
    text = f"{schedule(is_near_change)} {zone}".strip()
    flags = ["--iterations=4", f"--base-time=@{after.timestamp():.0f}"]
    said = subprocess.check_output(
        ["systemd-analyze", "calendar", *flags, text],
        env={"PATH": os.environ["PATH"], "TZ": "UTC"},
        text=True,
    )
    normal = re.findall(r"Normalized form: (.*)", said)[0]
    times = re.findall(r"(?:Next elapse|Iter\S* #\d): \w+ (\S+ \S+) UTC", said)
    return [text, normal, f"{after:%Y-%m-%d %H:%M:%S}", *times]


for _ in range(COUNT):
    print(*case(), sep="\t")
