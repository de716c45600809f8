"""What people read: the pages of reports, audits and searches, and the app. Only `routes` needs the web framework."""

from fairshift_service.pages.render import render_audit, render_model_card, render_report, render_search

__all__ = ["render_audit", "render_model_card", "render_report", "render_search"]
