"""What people read: the report page, the model card and the app. Only `routes` needs the web framework."""

from fairshift_service.pages.render import render_model_card, render_report, render_search

__all__ = ["render_model_card", "render_report", "render_search"]
