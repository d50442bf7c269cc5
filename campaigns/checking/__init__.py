"""What a campaign will do, and whether it may: estimates, previews and guards."""
