import factory
from factory.django import DjangoModelFactory

from notifier.models import Caller


class CallerFactory(DjangoModelFactory):
    class Meta:
        model = Caller

    name = factory.Sequence("service-{}".format)
