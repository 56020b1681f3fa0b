title: A semantic and an instance method, trained from scratch on generated scenes
include: [demo/semantic.yaml, demo/instance.yaml]
