"""Methods in a user's file. The file is read without being run, until its network is built."""
