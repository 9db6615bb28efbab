"""Turns features and counts into log-odds, and feedback into weighted lessons. No I/O."""

from spamd.scoring.model import Assessment, Model, Teaching
from spamd.scoring.personal import PersonalLayer

__all__ = ["Assessment", "Model", "PersonalLayer", "Teaching"]
