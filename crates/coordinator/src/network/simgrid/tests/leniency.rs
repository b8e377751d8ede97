//! Files that are not clean, but that SimGrid 3.32 runs, and their neighbours that it refuses.

use smpi_mpi_core::journal::Work;
use smpi_mpi_core::time::Moment;

use super::*;

const LINK: &str = r#"bandwidth="1000Bps" latency="1s""#;
const RAW: &str = "network/model:raw";

/// Of a message that is 1000 bytes on the wire, from the first host to the second.
fn seconds(file: Result<PlatformFile>) -> Result<f64> {
    let network = scenario(file?, RAW)?.network;
    let explanation = network.explain(ProcessId(0), ProcessId(1), 1000 - 16)?;
    Ok(explanation.total().seconds())
}

#[test]
fn xml_that_simgrid_takes_reads_like_clean_xml() {
    let clean = document(&pair(LINK));
    let declaration = r#"<?xml version="1.0"?>"#;
    let doctype = r#"<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">"#;
    let prologs = [
        format!("\n \r\n{declaration}{doctype}"),
        format!("<!-- licence -->\n{declaration}"),
        format!("{declaration}{declaration}{doctype}{declaration}"),
        format!("\u{feff}{declaration}"),
        r#"<?XML version="2.0" encoding="ISO-8859-1"?><?xml?>"#.into(),
    ];
    let insertions = [
        "<!-- a -- b -->",
        "<!------------>",
        "<!-- a --->",
        "<!-->-->",
        "<!-- <!-- it's <!ENTITY \u{1} -- > -->",
        "\u{c}",
        declaration,
    ];
    let texts = (prologs.iter().map(|prolog| format!("{prolog}{clean}")))
        .chain(insertions.map(|text| clean.replace("<link ", &format!("{text}<link ")) + text))
        .chain([
            clean.replace("\" latency=", "\"latency = "),
            clean.replace("\"z\"", "''"),
            clean.replace("\"z\"", "\"a\""),
            clean.replacen("\"l\"", "\"&#108;\"", 1),
            clean.replace("version=\"4.1\"", "version=\"4.1.0\" xmlns=\"x\""),
            clean.replace("speed=", "core=\"2.0\" pstate=\"0.0\" speed="),
        ]);
    for text in texts {
        assert_eq!(seconds(read_document(&text, "")).unwrap(), 2.0, "{text}");
    }
}

#[test]
fn broken_xml_gets_a_place_and_a_cause() {
    let many: String = (0..200).map(|index| format!(" a{index}=''")).collect();
    let in_zone = [
        (
            "<host id=“a”/>",
            "2:7: expected name=\"value\", found `id=“a”`",
        ),
        (
            "<host id='a' id='b'/>",
            "2:14: the attribute `id` is given twice",
        ),
        (
            "<host id='a' <!-- core='2' --> />",
            "2:14: a comment may not stand inside a tag",
        ),
        (
            "<host id='a/><host id='b/>",
            "2:7: the value in `id='a/>` runs into a `<`",
        ),
        ("<host id='a&b'/>", "at `id='a&b'`"),
        (
            "<host\n id='a’/>",
            "2:1: attribute value not closed: `'` not found before end of input, at `<host id='a’/>`",
        ),
        (
            "<host\u{a0}id='a'/>",
            "2:1: <host\u{a0}id='a'> is not supported",
        ),
        (
            "  oops & more",
            "2:3: <zone> holds stray text: `oops & more`",
        ),
        ("<!-- open", "2:1: comment not closed"),
        (
            "<host id='a' speed='1f' core='2.5'/>",
            "`2.5` is not a whole number",
        ),
        (
            &cluster("0..7", ""),
            "`0..7` is not a number, or a rising range",
        ),
        (&format!("<host{many}/>"), "at most 100 attributes"),
    ];
    for (zone, message) in in_zone {
        assert_refused(read(zone, ""), message);
    }
    let clean = document(PAIR);
    let documents = [
        (String::new(), "p.xml:1:1: the file has no <platform>"),
        (
            format!("{clean}\n end"),
            "p.xml:4:2: `end` stands outside <platform>",
        ),
        (
            format!("{clean}\n<zone/>"),
            "p.xml:4:1: `<zone/>` stands outside <platform>",
        ),
        (
            clean.replace("</platform>", ""),
            "p.xml:3:8: <platform> is never closed",
        ),
        (
            format!("<!DOCTYPE platform [<!ENTITY x 'y'>]>{clean}"),
            "entity declarations are not supported",
        ),
    ];
    for (text, message) in documents {
        assert_refused(read_document(&text, ""), message);
    }
}

#[test]
fn a_file_that_is_cut_or_has_lost_a_character_never_panics() {
    let trace = "<trace id='é' periodicity='2'>0&#32;1<![CDATA[\n1 1]]></trace>";
    let text = format!(
        "<?xml?><!DOCTYPE p [ ]><!--é-->{}",
        document(&(pair(LINK) + trace))
    );
    assert!(read_document(&text, "").is_ok());
    for (at, lost) in text.char_indices() {
        assert_refused(read_document(&text[..at], ""), "p.xml:");
        let damaged = [&text[..at], &text[at + lost.len_utf8()..]].concat();
        if let Err(error) = read_document(&damaged, "") {
            assert!(error.to_string().starts_with("p.xml:"), "{error}");
        }
    }
}

#[test]
fn profiles_are_read_as_simgrid_reads_them() {
    let cases = [
        ("state_file", "0 -1\n3 1", 4.0, ""),
        (
            "state_file",
            "# nothing yet\n",
            2.0,
            "f:1:1: the profile has no line",
        ),
        (
            "state_file",
            "STOCHASTIC LOOP\n",
            2.0,
            "f:1:1: the profile has no line",
        ),
        ("bandwidth_file", "0, 500;\ninf 1", 3.0, ""),
        (
            "bandwidth_file",
            "PERIODICITY 9\nLOOPAFTER 0\n0 500\n8 1",
            3.0,
            "",
        ),
        ("bandwidth_file", "PERIODICITY -5\n0 500", 3.0, ""),
        (
            "bandwidth_file",
            "0 500 // slow",
            3.0,
            "f:1:7: `//` and the rest of its line are ignored",
        ),
        (
            "latency_file",
            "\n0 -1",
            1.0,
            "f:2:1: a negative value counts as 0",
        ),
    ];
    for (attribute, profile, expected, warning) in cases {
        let file = read(&pair(&format!(r#"{LINK} {attribute}="f""#)), profile).unwrap();
        let warnings = file.warnings.concat();
        assert!(
            warnings.starts_with(warning) && warnings.is_empty() == warning.is_empty(),
            "{warnings}"
        );
        assert_eq!(seconds(Ok(file)).unwrap(), expected, "{profile}");
    }
    let zone = pair(&format!(r#"{LINK} bandwidth_file="f""#));
    assert_refused(read(&zone, "0 5MBps"), "f:1:1: `5MBps` is not a number");
    assert_refused(read(&zone, "0,5 1"), "f:1:1: `0,5` is not a number");
}

#[test]
fn a_link_or_a_host_without_speed_fails_only_when_it_is_needed() {
    let idle = r#"<link id="off" bandwidth="0"/><host id="c" speed="0f"/>
        <route src="a" dst="c"><link_ctn id="off"/></route><route src="b" dst="c"><link_ctn id="off"/></route>"#;
    let zone = pair(LINK) + idle;
    assert_eq!(seconds(read(&zone, "")).unwrap(), 2.0);

    let mut network = load(&zone, "").unwrap().network;
    assert_eq!(
        network.compute(Moment::START, ProcessId(2), Work::OnMachine(Span(1)), 0),
        None
    );
    assert!(
        network
            .failure()
            .unwrap()
            .to_string()
            .starts_with("host `c` is needed")
    );
    let network = load(&zone, "").unwrap().network;
    let sent = network.explain(ProcessId(0), ProcessId(2), 1);
    assert_refused(sent.map_err(Box::from), "link `off` is needed");

    let raised = pair(r#"bandwidth="0" bandwidth_file="f""#);
    assert_eq!(seconds(read(&raised, "0 500")).unwrap(), 2.0);
}

#[test]
fn what_simgrid_skips_gets_a_warning() {
    let cases = [
        (
            cluster("0-7", r#"topology="TORUS" topo_parameters="2,3""#),
            6,
            "only the first 6 of the 8",
        ),
        (
            cluster("0-3", r#"topo_parameters="2,2""#),
            4,
            "is `topology` missing?",
        ),
        (
            format!(r#"{PAIR}<backbone id="l" bandwidth="1Bps"/>{ROUTE}"#),
            2,
            "<backbone> has no effect outside a zone with Cluster routing",
        ),
    ];
    for (zone, hosts, warning) in cases {
        let scenario = load(&zone, "").unwrap();
        assert_eq!(scenario.network.platform().host_count(), hosts);
        assert!(
            scenario.warnings[0].contains(warning),
            "{:?}",
            scenario.warnings
        );
    }
}
