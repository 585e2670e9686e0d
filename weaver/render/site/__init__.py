"""`weaver docs`: a project as a folder of pages, which need no server and no network."""
