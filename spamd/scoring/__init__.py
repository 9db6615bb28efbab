"""Turns features and counts into log-odds, and feedback into weighted lessons. No I/O."""

from spamd.scoring.model import Assessment, Model
from spamd.scoring.personal import PersonalLayer
from spamd.scoring.teaching import Teaching

__all__ = ["Assessment", "Model", "PersonalLayer", "Teaching"]
