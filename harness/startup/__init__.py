"""Files for the site-packages of an environment of ours, which Python loads as it starts."""
