"""What GitHub and GitLab share: addresses, the API client, the judge and the shape of a look."""
