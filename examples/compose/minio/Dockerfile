# MinIO has withdrawn the image minio/minio, so this installs conda-forge's build, which is the one that the tests run.
FROM mambaorg/micromamba:2
RUN micromamba install --yes --name base --channel conda-forge minio-server curl && micromamba clean --all --yes
ENV PATH=/opt/conda/bin:$PATH
USER root
RUN install -d -o "$MAMBA_USER" /data
USER $MAMBA_USER
