"""mmsegmentation at work on request. See `timing.py`."""

import torch
from mmengine.runner import Runner
from mmseg_models import build, read_config, samples
from mmseg_reference import calibrate
from timing import OpenMMLabPeer, serve


def use_folder(loader, folder, classes):
    """The config's dataset becomes `images/` and `masks/` of that folder."""
    prefix = {"img_path": "images", "seg_map_path": "masks"}
    loader.dataset.update(type="BaseSegDataset", data_root=folder, data_prefix=prefix, metainfo={"classes": classes})
    steps = {step.type: step for step in loader.dataset.pipeline}
    steps["LoadAnnotations"].reduce_zero_label = False
    return steps


class Peer(OpenMMLabPeer):
    def load(self, method, file):
        """Reads `images` and `labels` from the file, and replaces them with its `state` and the first's `labels`."""
        torch.manual_seed(0)
        given, self.config, self.loader = torch.load(file), read_config(method), None
        self.model = build(self.config)
        self.prepare_training(self.config)
        self.batch, self.first = (given["images"], samples(given["labels"])), (given["images"][:1],)
        with torch.no_grad():
            calibrate(self.model.train(), given["images"], given["labels"])
        torch.save({"state": dict(self.model.state_dict()), "labels": self.predict().pred_sem_seg.data}, file)

    def open_loader(self, folder, classes, size, scale, batch):
        """The config's own pipeline and loader processes, with our recipe's size and range of scales."""
        loader = self.config.train_dataloader
        steps = use_folder(loader, folder, classes)
        steps["RandomResize"].update(scale=tuple(size), ratio_range=tuple(scale), keep_ratio=False)
        steps["RandomCrop"].crop_size = self.model.data_preprocessor.size = tuple(size[::-1])
        loader.batch_size = batch
        self.loader = iter(Runner.build_dataloader(loader, seed=0))
        self.model.train()

    def training_from_files(self):
        return self.model.train_step(next(self.loader), self.optimizer)["loss"].item()

    def write_test(self, folder, classes, size, config_file, checkpoint):
        """What `tools/test.py` needs to score this model at `size`, which is that of the folder's masks."""
        loader = self.config.test_dataloader
        use_folder(loader, folder, classes)["Resize"].update(scale=tuple(size), keep_ratio=False)
        at_input_size = {"mapping": {"shape": "img_shape"}, "remapping": {"shape": "ori_shape"}}
        loader.dataset.pipeline.insert(-1, {"type": "mmengine.KeyMapper", **at_input_size})
        self.config.dump(config_file)
        meta = {"dataset_meta": {"classes": classes}}
        torch.save({"state_dict": dict(self.model.state_dict()), "meta": meta}, checkpoint)


if __name__ == "__main__":
    serve(Peer())
