"""Rollouts, jobs, pods and custom resources, read through the user's kubectl."""
