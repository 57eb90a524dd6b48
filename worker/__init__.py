"""The Celery worker, which runs the engine's units."""
