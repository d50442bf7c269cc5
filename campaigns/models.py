from campaigns.lists.models import ListMember, RecipientList

__all__ = ["ListMember", "RecipientList"]
