"""Checking an exported model, through the runtime, against its independent reference."""

from minmc_training.validation.report import render_report
from minmc_training.validation.result import Validation, truth_for, validate

__all__ = ["Validation", "render_report", "truth_for", "validate"]
