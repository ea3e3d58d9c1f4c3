# The image that kubernetes.yaml calls `snag`. Build it in a folder that has snag.tar.gz.
FROM debian:12-slim
ADD snag.tar.gz /opt/
