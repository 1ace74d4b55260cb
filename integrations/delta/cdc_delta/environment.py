"""Reads variables by the service's rules, and gathers all their faults."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from .failure import Failure

TRUE = ("true", "1", "yes", "on")
FALSE = ("false", "0", "no", "off")

#: By the pattern of a unit's spellings, what it stands for.
Units = Mapping[str, int]
NO_UNITS: Units = {"": 1}
MILLISECONDS: Units = {"|ms": 1, "s|secs?|seconds?": 1000, "m|mins?|minutes?": 60_000, "h|hours?": 3_600_000}
BYTES: Units = {"|b|bytes": 1, "ki?b?": 2**10, "mi?b?": 2**20, "gi?b?": 2**30}
QUANTITY = re.compile(r"(\d{1,15}(?:\.\d+)?|\d{1,3}(?:[,_]\d{3}){1,4})\s*([a-z]*)", re.ASCII)


class Environment:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._faults: list[str] = []
        self.names_read: set[str] = set()

    def fault(self, name: str, problem: str) -> None:
        self._faults.append(f"{name} {problem}.")

    def refuse_faults(self) -> None:
        if self._faults:
            raise Failure(
                "setup", "bad-settings", " ".join(self._faults), "docs/delta.md lists the settings."
            )

    def text(self, name: str, default: str = "") -> str:
        self.names_read.add(name)
        return self._variables.get(name, "").strip() or default

    def required(self, name: str) -> str:
        if not self.text(name):
            self.fault(name, "is required")
        return self.text(name)

    def items(self, name: str) -> list[str]:
        items = (item.strip() for item in re.split("[,\n]", self.text(name)))
        return list(dict.fromkeys(filter(None, items)))

    def choice(self, name: str, choices: Collection[str], default: str) -> str:
        value = self.text(name, default).lower().replace("_", "-")
        if value != default and value not in choices:
            self.fault(name, f"must be one of {', '.join(choices)}, not {self.text(name)!r}")
            return default
        return value

    def flag(self, name: str, default: bool) -> bool:
        return self.choice(name, TRUE + FALSE, str(default).lower()) in TRUE

    def number(self, name: str, units: Units, default: int, least: int, most: int = 2**31 - 1) -> int:
        value = self.text(name, str(default))
        amount = _amount(value.lower(), units)
        if amount is not None and least <= amount <= most:
            return amount
        self.fault(name, f"must come to a whole number from {least} to {most}, not {value!r}")
        return default

    def secret(self, name: str) -> str:
        """From NAME, or from the file that NAME_FILE names."""
        path = self.text(f"{name}_FILE")
        if path and self.text(name):
            self.fault(name, f"and {name}_FILE are both set")
        return self._read(f"{name}_FILE", path).rstrip("\r\n") if path else self.text(name)

    def pem(self, name: str) -> str:
        """PEM text, given as such or as a file's path."""
        value = self.secret(name).strip()
        return value.replace("\\n", "\n") if not value or "-----BEGIN" in value else self._read(name, value)

    def _read(self, name: str, path: str) -> str:
        try:
            return Path(path).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError):
            # The path is left out: it may be a secret that was put in the wrong variable.
            self.fault(name, "does not name a readable text file")
            return ""


def _amount(text: str, units: Units) -> int | None:
    if not (parts := QUANTITY.fullmatch(text)):
        return None
    digits, unit = parts.groups()
    factor = next((factor for spelling, factor in units.items() if re.fullmatch(spelling, unit)), None)
    # "1.000" could be a thousand, so a fraction needs a unit that gives it a meaning.
    if factor is None or (factor == 1 and "." in digits):
        return None
    return round(float(digits.replace(",", "")) * factor)
