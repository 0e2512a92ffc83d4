"""The flow of `minimize`, from a script's name to its report."""
