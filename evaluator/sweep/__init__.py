"""The schema of the sweep file, and loading one."""
