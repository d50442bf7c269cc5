"""Local stand-ins that speak the providers' wire protocols, and refuse what they refuse."""
