"""Passes Snakemake's events to the `separatrix` process that started it, one JSON object a line.

Snakemake finds a logger plugin by its package's name, so this cannot live inside `separatrix`.
"""

import json
import logging
import os
from dataclasses import dataclass, field

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.settings import LogHandlerSettingsBase

_WORKFLOW_FIELDS = ("cause", "results", "notice")  # passed as `extra` in common.smk
_SNAKEMAKE_FIELDS = ("event", "stats", "jobid", "job_id", "rule_name", "rule_msg", "log")


@dataclass
class LogHandlerSettings(LogHandlerSettingsBase):
    verbose: bool = field(default=False, metadata={"help": "Keep Snakemake's own output."})


class LogHandler(LogHandlerBase):
    writes_to_file = needs_rulegraph = has_formatter = False
    has_filter = True

    def __post_init__(self) -> None:
        self._event_descriptor = int(os.environ["SEPARATRIX_EVENTS"])
        os.set_inheritable(self._event_descriptor, False)  # a job must not hold the pipe open

    @property
    def writes_to_stream(self) -> bool:
        """When this is false, Snakemake prints its usual output."""
        return not (getattr(self.settings, "verbose", False) or self.common_settings.dryrun)

    def emit(self, record: logging.LogRecord) -> None:
        names = (
            _WORKFLOW_FIELDS + _SNAKEMAKE_FIELDS if self.writes_to_stream else ("cause", "results")
        )
        event = {name: getattr(record, name) for name in names if hasattr(record, name)}
        if self.writes_to_stream:
            event |= {"message": record.getMessage(), "is_error": record.levelno >= logging.ERROR}
        with open(self._event_descriptor, "w", encoding="utf-8", closefd=False) as stream:
            print(json.dumps(event, default=str), file=stream)
