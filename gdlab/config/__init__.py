"""From overrides and YAML to typed configs. Nothing of Hydra's gets past this package."""
