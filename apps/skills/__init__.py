"""Local tools. Importing this package imports no model, so a plug-in may do so at any time."""

from apps.skills.declarations import SkillContext, SkillError, SkillSet, skill

__all__ = ["SkillContext", "SkillError", "SkillSet", "skill"]
