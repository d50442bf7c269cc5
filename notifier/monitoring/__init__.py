"""Metrics, logs, probes and the doctor."""
