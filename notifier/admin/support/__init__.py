"""Support's pages: did they get it, and if not, why?"""
