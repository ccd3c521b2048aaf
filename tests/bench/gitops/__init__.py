"""The job of applications.py."""
