"""Frozen SAM (Kirillov et al., ICCV 2023), and the layers that RSPrompter and USIS-SAM put around it."""
