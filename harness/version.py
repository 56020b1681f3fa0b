"""The release. An editable install's metadata keeps the one that was first installed, so runs record this."""

VERSION = "0.4.3"
