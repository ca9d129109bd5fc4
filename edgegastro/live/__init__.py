"""The stream: its loop, tracking, overlay and outputs."""
