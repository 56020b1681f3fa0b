"""mmsegmentation's packaged configs of our baselines, built for six classes. Runs in OpenMMLab's interpreter."""

from pathlib import Path

import mmseg
import torch
from mmengine import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.structures import PixelData
from mmseg.datasets.transforms import GenerateEdge
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from mmseg.utils import register_all_modules

CLASSES = 6
CONFIGS = {
    "segformer": "segformer/segformer_mit-b0_8xb2-160k_ade20k-512x512.py",
    "fcn": "mobilenet_v2/mobilenet-v2-d8_fcn_4xb4-160k_ade20k-512x512.py",
    "pspnet": "mobilenet_v2/mobilenet-v2-d8_pspnet_4xb4-160k_ade20k-512x512.py",
    "deeplabv3plus": "mobilenet_v2/mobilenet-v2-d8_deeplabv3plus_4xb4-160k_ade20k-512x512.py",
    "unet": "unet/unet-s5-d16_fcn_4xb4-160k_cityscapes-512x1024.py",
    "pidnet": "pidnet/pidnet-s_2xb6-120k_1024x1024-cityscapes.py",
    "ddrnet": "ddrnet/ddrnet_23-slim_in1k-pre_2xb6-120k_cityscapes-1024x1024.py",
    "swin-upernet": "swin/swin-tiny-patch4-window7-in1k-pre_upernet_8xb2-160k_ade20k-512x512.py",
}


def read_config(method):
    """Without pretrained weights, and without the class weights that are meant for Cityscapes."""
    config = Config.fromfile(Path(mmseg.__file__).parent / ".mim/configs" / CONFIGS[method])
    model = config.model
    model.pretrained = model.backbone.init_cfg = None
    for head in filter(None, (model.decode_head, model.get("auxiliary_head"))):
        head.num_classes = CLASSES
        for loss in head.loss_decode if isinstance(head.loss_decode, list) else [head.loss_decode]:
            loss.pop("class_weight", None)
    return config


def build(config):
    register_all_modules()
    model = revert_sync_batchnorm(MODELS.build(config.model))
    model.init_weights()
    return model


def samples(labels, paddings=()):
    """(B, H, W) labels as the heads want them, with the edges that PIDNet's pipeline adds.

    `paddings` index the parts of the batch that stand for padding, which the preprocessor fills with 255 in both.
    """
    generate = GenerateEdge(edge_width=4)
    maps = [generate({"img_shape": label.shape, "gt_seg_map": label.numpy()})["gt_edge_map"] for label in labels]
    edges = torch.stack([torch.from_numpy(each) for each in maps]).long()
    for padding in paddings:
        edges[padding] = 255
    made = [SegDataSample(gt_sem_seg=PixelData(data=label[None])) for label in labels]
    for sample, edge in zip(made, edges, strict=True):
        sample.gt_edge_map = PixelData(data=edge[None])
    return made
