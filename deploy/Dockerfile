# From the repository's root: docker build --file deploy/Dockerfile --tag sayso .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source

# The lock file also lists the development tools. All of it is fetched and checked against its hashes,
# and then pip, cut off from the index, installs only what Sayso itself requires.
COPY requirements.lock .
RUN pip download --no-cache-dir --require-hashes --requirement requirements.lock --dest /wheels
COPY . .
RUN python -m venv /opt/sayso && /opt/sayso/bin/pip install --no-cache-dir --no-index --find-links /wheels .

FROM python:3.11-slim-bookworm
# A new volume that Docker mounts at /archives takes that folder's owner.
RUN useradd --uid 10001 --create-home sayso && install --directory --owner sayso --group sayso /archives
COPY --from=build /opt/sayso /opt/sayso
ENV PATH=/opt/sayso/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    SAYSO_CONFIG=/site/sayso.yaml \
    SAYSO_DATA_DIR=/home/sayso/data
# A number, so that an orchestrator can tell that it is not root.
USER 10001
WORKDIR /home/sayso
EXPOSE 8000
ENTRYPOINT ["sayso"]
CMD ["serve", "--host", "0.0.0.0"]
