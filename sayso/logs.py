"""Logging. A log line names runs, tools and causes, and never holds content or secrets."""

import logging
import sys
import traceback

import structlog

from sayso import redaction


def configure_logging(level: str) -> None:
    """Readable lines on a terminal and JSON elsewhere, both on standard error."""
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    stamps: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    structlog.configure(
        processors=[*stamps, _without_secrets, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        # One write for each line, or two processes that share a file could join theirs.
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*stamps, structlog.stdlib.add_logger_name, _without_exception_text],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                _without_secrets,
                renderer,
            ],
        )
    )
    # Below warnings, libraries log requests and their bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[libraries], force=True)
    redaction.learn_settings()


def fault(error: BaseException) -> str:
    """An exception's type and where it was raised. Its text is left out, as it may quote content."""
    frames = traceback.extract_tb(error.__traceback__)
    places = " < ".join(f"{frame.filename}:{frame.lineno}" for frame in reversed(frames[-12:]))
    return f"{type(error).__name__} at {places}"


def _without_secrets(
    _logger: object, _method: str, line: structlog.typing.EventDict
) -> structlog.typing.EventDict:
    scrubbed: structlog.typing.EventDict = redaction.scrub_json(line)
    return scrubbed


def _without_exception_text(
    _logger: object, _method: str, line: structlog.typing.EventDict
) -> structlog.typing.EventDict:
    if (info := line.pop("exc_info", None)) and isinstance(info, tuple) and info[1] is not None:
        line["fault"] = fault(info[1])
    return line
