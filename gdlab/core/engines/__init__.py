"""Engines make updates for a group of runs. When to stop is the driver's business."""
