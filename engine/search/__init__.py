"""Fitting candidates: units of work, `auto`, blends, costs and the time budget."""
