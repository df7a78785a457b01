"""The four wire formats. Each spells our parameters, frames messages and reads replies."""
