# Installing and packaging. Takes PREFIX and DESTDIR.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/unstale

UNITS := $(notdir $(wildcard systemd/*.service))
COMPLETION := $(DATADIR)/bash-completion/completions/unstale
# Installed under their paths in the checkout, so that the links between pages still work.
DOC_FILES = $(wildcard README.md CHANGELOG.md config/unstale.yaml) \
	$(shell find $(wildcard docs examples) -type f -not -path 'docs/man/*' -not -name '*.pyc')
DEB_TREE = $(BUILD)/deb/unstale-$(VERSION)

.PHONY: install uninstall deb check-units

# No settings file is installed in /etc: `unstale init` writes the first one, and overwrites nothing.
install: $(BUILD)/unstale
	install -D -m 755 $(BUILD)/unstale '$(DESTDIR)$(BINDIR)/unstale'
	install -D -m 644 docs/man/unstale.1 '$(DESTDIR)$(MANDIR)/man1/unstale.1'
	install -D -m 644 docs/man/unstale.yaml.5 '$(DESTDIR)$(MANDIR)/man5/unstale.yaml.5'
	sed -i 's|/usr/share/doc/unstale|$(DOCDIR)|' \
		'$(DESTDIR)$(MANDIR)/man1/unstale.1' '$(DESTDIR)$(MANDIR)/man5/unstale.yaml.5'
	install -D -m 644 systemd/completion.bash '$(DESTDIR)$(COMPLETION)'
	install -D -m 644 -t '$(DESTDIR)$(UNITDIR)' $(UNITS:%=systemd/%)
	sed -i 's|=/usr/bin/unstale |=$(BINDIR)/unstale |' $(UNITS:%='$(DESTDIR)$(UNITDIR)/%')
	@for file in $(DOC_FILES); do install -D -m 644 $$file '$(DESTDIR)$(DOCDIR)'/$$file || exit; done

# Settings and state stay.
uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/unstale' '$(DESTDIR)$(COMPLETION)' $(UNITS:%='$(DESTDIR)$(UNITDIR)/%') \
		'$(DESTDIR)$(MANDIR)/man1/unstale.1' '$(DESTDIR)$(MANDIR)/man5/unstale.yaml.5'
	@for file in $(DOC_FILES); do rm -f '$(DESTDIR)$(DOCDIR)'/$$file; done
	[ ! -d '$(DESTDIR)$(DOCDIR)' ] || find '$(DESTDIR)$(DOCDIR)' -type d -empty -delete

# Built from a copy, because dpkg-buildpackage cleans the tree and writes into the folder above it.
deb:
	tests/setup.sh apt dpkg-dev debhelper
	@[ "$$(dpkg-parsechangelog -S Version)" = $(VERSION) ] || \
		{ echo 'debian/changelog needs an entry for $(VERSION)' >&2; exit 1; }
	rm -rf $(BUILD)/deb
	mkdir -p $(DEB_TREE)
	cp -R $(filter-out build $(firstword $(subst /, ,$(BUILD))),$(wildcard *)) $(DEB_TREE)
	cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL -u BUILD dpkg-buildpackage --build=binary --no-sign
	@ls $(BUILD)/deb/*.deb

check-units: $(BUILD)/unstale
	tests/setup.sh apt systemd man-db
	rm -rf $(BUILD)/staged
	$(MAKE) --no-print-directory -s install DESTDIR= PREFIX='$(abspath $(BUILD)/staged)'
	systemd/check-units.sh $(BUILD)/staged
	$(MAKE) --no-print-directory -s uninstall DESTDIR= PREFIX='$(abspath $(BUILD)/staged)'
	@! find $(BUILD)/staged -type f | grep . || { echo 'uninstall left these files' >&2; exit 1; }
