"""From configs to runs that are ready to be made: problems loaded, plans fixed, and identities known."""
