"""The log: JSON lines with pino's levels on standard error, or plain lines on a terminal."""

import json
import logging
import math
import sys

LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warn": logging.WARNING, "error": logging.ERROR}
# The service takes these spellings too, and may share its .env with the consumer.
LEVELS |= {"trace": logging.DEBUG, "warning": logging.WARNING}
PINO_LEVEL_OFFSET = 10
CLIENT_QUIET_S = 10

log = logging.getLogger("cdc_delta")
#: For librdkafka, whose lines say why a connection or a login failed.
client_log = log.getChild("kafka")


class LineFormat(logging.Formatter):
    """A record's `extra` becomes the line's further members."""

    def format(self, record: logging.LogRecord) -> str:
        fields = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if sys.stderr.isatty():
            details = "".join(f"\n    {name}: {value}" for name, value in fields.items())
            return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname} {record.getMessage()}{details}"
        head = {"level": record.levelno + PINO_LEVEL_OFFSET, "time": int(record.created * 1000)}
        return json.dumps(head | fields | {"msg": record.getMessage()}, separators=(",", ":"))


_STANDARD = set(vars(logging.makeLogRecord({}))) | {"message"}


class Throttle(logging.Filter):
    """librdkafka reports each of its many tries as an error. One warning in a while says as much."""

    _last_at = -math.inf

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING or record.created < self._last_at + CLIENT_QUIET_S:
            return False
        self._last_at = record.created
        record.levelno, record.levelname = logging.WARNING, "WARNING"
        return True


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormat())
    logging.basicConfig(handlers=[handler])
    log.setLevel(logging.INFO)
    client_log.addFilter(Throttle())


def warn(code: str, message: str, remedy: str) -> None:
    log.warning(message, extra={"code": code, "remedy": remedy})
