//! The limit on memory that Linux's control groups put on this process, in either version of their interface.

use std::path::{Component, Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    V1,
    V2,
}

/// A hierarchy of groups in the file system. A container may have only a part of one.
#[derive(PartialEq)]
struct Mount {
    version: Version,
    /// The group whose folder `place` is.
    top: PathBuf,
    place: PathBuf,
}

/// The lowest limit of the process's own group and its ancestors. `root` is that of the file system.
pub fn memory_limit(root: &Path) -> Option<usize> {
    let table = |name| String::from_utf8_lossy(&std::fs::read(root.join(name)).unwrap_or_default()).into_owned();
    let (groups, mounts) = (table("proc/self/cgroup"), table("proc/self/mountinfo"));
    let usual = [(Version::V1, "/sys/fs/cgroup/memory"), (Version::V2, "/sys/fs/cgroup")];
    let usual = usual.map(|(version, place)| Mount { version, top: "/".into(), place: place.into() });
    let limit = |mount: Mount| {
        let own = own_group(&groups, mount.version).strip_prefix(&mount.top).ok()?;
        let place = root.join(mount.place.strip_prefix("/").ok()?);
        // A group outside the process's namespace has a path that climbs out of the mount.
        let inside = own.ancestors().filter(|group| group.components().all(|part| part != Component::ParentDir));
        inside.filter_map(|group| limit_in(&place.join(group), mount.version)).min()
    };
    let others = Vec::from_iter(mounts.lines().filter_map(Mount::parse).filter(|mount| !usual.contains(mount)));
    others.into_iter().chain(usual).filter_map(limit).min()
}

fn own_group(groups: &str, version: Version) -> &Path {
    let found = groups.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        (if version == Version::V2 { controllers.is_empty() } else { lists_memory(controllers) }).then_some(group)
    });
    Path::new(found.unwrap_or("/"))
}

fn limit_in(group: &Path, version: Version) -> Option<usize> {
    let read = |name| std::fs::read_to_string(group.join(name)).ok();
    if version == Version::V2 {
        return read("memory.max")?.trim().parse().ok();
    }
    // This one counts even the ancestors that are not mounted.
    let inherited = read("memory.stat")
        .and_then(|text| text.lines().find_map(|line| line.strip_prefix("hierarchical_memory_limit ")?.parse().ok()));
    read("memory.limit_in_bytes").and_then(|text| text.trim().parse().ok()).into_iter().chain(inherited).min()
}

fn lists_memory(names: &str) -> bool {
    names.split(',').any(|name| name == "memory")
}

impl Mount {
    /// From a line of `mountinfo`, if it is of a hierarchy that can limit memory.
    fn parse(line: &str) -> Option<Self> {
        let (mount, file_system) = line.split_once(" - ")?;
        let version = match file_system.split(' ').next()? {
            "cgroup2" => Version::V2,
            "cgroup" if lists_memory(file_system.rsplit(' ').next()?) => Version::V1,
            _ => return None,
        };
        let mut paths = mount.split(' ').skip(3).map(unescaped);
        Some(Self { version, top: paths.next()?, place: paths.next()? })
    }
}

fn unescaped(path: &str) -> PathBuf {
    let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
    escapes.into_iter().fold(path.to_owned(), |path, (escape, meaning)| path.replace(escape, meaning)).into()
}

#[cfg(test)]
mod tests {
    const V2: &str = "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate";
    const V1: &str = "31 1 0:27 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory";
    const UNLIMITED_V1: &str = "9223372036854771712\n";

    fn limit(groups: &str, mounts: &str, files: &[(&str, &str)]) -> Option<usize> {
        let root = tempfile::tempdir().unwrap();
        for (name, contents) in [("proc/self/cgroup", groups), ("proc/self/mountinfo", mounts)].iter().chain(files) {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, contents).unwrap();
        }
        super::memory_limit(root.path())
    }

    #[test]
    fn the_lowest_of_a_group_and_its_ancestors_holds() {
        let files = [
            ("sys/fs/cgroup/a.slice/memory.max", "3000\n"),
            ("sys/fs/cgroup/a.slice/job:1/memory.max", "2000\n"),
            ("sys/fs/cgroup/a.slice/job:1/step/memory.max", "max\n"),
            ("sys/fs/cgroup/a.slice/other/memory.max", "1000\n"),
        ];
        assert_eq!(limit("0::/a.slice/job:1/step\n", V2, &files), Some(2000));
        assert_eq!(limit("0::/a.slice/other\n", V2, &files), Some(1000));
        assert_eq!(limit("0::/\n", V2, &files), None);
    }

    #[test]
    fn version_1_has_a_hierarchy_for_each_controller() {
        let files = [
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", UNLIMITED_V1),
            ("sys/fs/cgroup/memory/slurm/job/memory.limit_in_bytes", "2000\n"),
            ("sys/fs/cgroup/memory/slurm/job/task/memory.limit_in_bytes", UNLIMITED_V1),
            ("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1000\n"),
        ];
        assert_eq!(limit("5:cpu,cpuacct:/other\n4:memory:/slurm/job/task\n0::/other\n", V1, &files), Some(2000));
    }

    #[test]
    fn a_container_sees_only_its_own_part() {
        let mount = r"31 1 0:27 /pod\134x2d1 /the\040groups rw - cgroup cgroup rw,cpu,memory";
        let groups = r"4:cpu,memory:/pod\x2d1/service";
        assert_eq!(limit(groups, mount, &[("the groups/service/memory.limit_in_bytes", "2000\n")]), Some(2000));
        let statistics = ("the groups/memory.stat", "cache 0\nhierarchical_memory_limit 3000\n");
        assert_eq!(limit(groups, mount, &[statistics]), Some(3000));
        assert_eq!(limit(r"4:cpu,memory:/pod\x2d12", mount, &[statistics]), None);
    }

    #[test]
    fn a_group_that_cannot_be_found_leaves_the_limit_at_the_top() {
        let files = [("sys/fs/cgroup/memory.max", "2000\n"), ("sys/fs/other/memory.max", "1000\n")];
        assert_eq!(limit("0::/../other\n", V2, &files), Some(2000));
        assert_eq!(limit("", "", &files), Some(2000));
    }
}
