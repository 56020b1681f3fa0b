"""What a method's network is written against."""

from harness.data.model import IGNORE
from harness.nn.cost import declare_macs
from harness.nn.networks import EnhancerNetwork, InstanceNetwork, Network, SemanticNetwork, cross_entropy
from harness.nn.state import State, load_strictly, rename
from harness.nn.structures import Detections, Images, Objects

__all__ = [
    "IGNORE",
    "Detections",
    "EnhancerNetwork",
    "Images",
    "InstanceNetwork",
    "Network",
    "Objects",
    "SemanticNetwork",
    "State",
    "cross_entropy",
    "declare_macs",
    "load_strictly",
    "rename",
]
