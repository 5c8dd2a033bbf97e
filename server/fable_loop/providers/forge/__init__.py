"""What the forges share: addresses, the API client, the judge and the shape of a look."""
