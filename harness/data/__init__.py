"""Reading, generating and augmenting data. Nothing here imports torch."""
