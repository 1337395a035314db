"""Running, sweeping, tuning and reproducing."""
