"""Loops that outlive the chat: schedules, alerts, delivery and the worker that runs them."""
