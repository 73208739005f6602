"""Multiple shooting: from a recording to states, parameters and their errors."""
